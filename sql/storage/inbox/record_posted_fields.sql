-- Records the fields in cf_posted, so that publish can apply them to a file that replaces this one.
delete from cf_internal.posted_fields as earlier using cf_posted as posted
where earlier.movie_id = posted.movie_id and earlier.name = posted.name;

insert into cf_internal.posted_fields by name from cf_posted;

delete from cf_internal.unlisted_movies where movie_id in (select movie_id from cf_posted);
