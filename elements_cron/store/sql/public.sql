-- What users call from SQL. Its signature must never change, and an upgrade replaces it where it stands.

create or replace function {schema}.enqueue(
    name text, fields jsonb default '{}', run_at timestamptz default null, key text default null,
    replace boolean default false
) returns bigint language plpgsql as $$
declare
    class {schema}.job_classes;
    refusal text := case
        when coalesce(btrim(name), '') = '' or length(name) > 200
        then 'name must be the name of a job''s class, of 1 to 200 characters.'
        when jsonb_typeof(fields) is distinct from 'object'
        then 'fields must be a JSON object. Build it with jsonb_build_object(), or leave it out.'
        when octet_length(fields::text) > 1000000
        then 'fields takes over 1 MB, which is the limit. Pass ids, not data.'
        when run_at < '1900-01-01 00:00+00' or run_at >= {schema}.never()
        then 'run_at must be in the years 1900 to 8999. Leave it out to run the job now.'
        when btrim(key) = '' or length(key) > 400 then 'key must have 1 to 400 characters, or be null.'
        when replace and key is null then 'replace needs a key, to say which job to replace.' end;
begin
    if refusal is not null then
        raise invalid_parameter_value using message = 'enqueue(): ' || refusal;
    end if;
    select * into class from {schema}.job_classes c where c.name = enqueue.name;
    return {schema}.jobs_enqueue(
        job_name => name, job_queue => coalesce(class.queue, 'default'), job_fields => fields,
        job_version => coalesce(class.version, 1), order_rule => class.order_rule, instant => run_at, delay => 0,
        job_key => key, job_idempotency_key => null, timer => null, first_tick => null,
        replacing => coalesce(replace, false), from_run => null, from_trace => null, job_hints => '{"from_sql": true}',
        job_shape => null);
end $$;
