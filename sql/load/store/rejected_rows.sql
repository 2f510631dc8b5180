-- Stores the bad rows of the table that the variable `source` names. The variable file_names lists its files.
insert into main.rejected_rows
select getvariable('file_names')[line // cf_lines_per_file() + 1], line % cf_lines_per_file(), problem, content, user_id
from query_table(getvariable('source'))
where problem is not null
order by line;
