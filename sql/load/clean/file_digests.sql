-- Creates cf_files: one row per file in cf_cleaned, with its digest and the last of its lines that was loaded before.
-- The variable file_names lists the files.
--
-- Lines with no time cannot be deduplicated by time, so a file is recognized by its content. Either it equals an earlier file
-- of the same name, or it starts with all the lines of an earlier file that has at least ten.
create or replace temp view cf_digests as
select
    line // cf_lines_per_file() as file,
    line,
    md5_number_lower(concat_ws(chr(31), user_id, movie_id, rated_at, kind, quantity, order_id, status)) as digest
from cf_cleaned
-- The scale may differ between two loads of one file, so the digest includes ratings that are outside it.
where problem is null or problem like 'the rating % is outside the scale%';

create or replace temp table cf_files as
select file, getvariable('file_names')[file + 1] as name, count(*) as lines, sum(digest) as digest, -1::bigint as last_loaded_line
from cf_digests
group by file;

create or replace temp table cf_earlier_files as
select -1 as file, name, lines, digest from cf_stored_files
union all
select file, name, lines, digest from cf_files where file < (select max(file) from cf_files);

update cf_files
set last_loaded_line = loaded_prefix.line
from (
    select prefix.file, max(prefix.line) as line
    from (
        select file, line, count(*) over in_order as lines, sum(digest) over in_order as digest
        from cf_digests
        where exists (from cf_earlier_files)
        window in_order as (partition by file order by line)
    ) as prefix
    inner join cf_earlier_files as earlier using (lines, digest)
    inner join cf_files as current_file on prefix.file = current_file.file
    where earlier.file < prefix.file and (earlier.lines >= 10 or (earlier.name, earlier.lines) = (current_file.name, current_file.lines))
    group by prefix.file
) as loaded_prefix
where cf_files.file = loaded_prefix.file;
