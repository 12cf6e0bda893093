-- Every statement takes "now" from here. The test harness replaces this function in its own schema.
create or replace function {schema}.clock() returns timestamptz language sql volatile as 'select clock_timestamp()';

-- Every claim calls this, with the newest version of the schema that its process knows.
create or replace function {schema}.check_version(known integer) returns boolean language plpgsql stable as $$
begin
    if exists (select from {schema}.migrations where version > known) then
        raise object_not_in_prerequisite_state using message = format(
            'The schema {schema} is at version %s, and this process knows only %s, so it has stopped claiming work. '
            'Replace it with one that runs the newer elements_cron.',
            (select max(version) from {schema}.migrations), known);
    end if;
    return true;
end $$;
