-- A worker's round trip, and the move into the phase "running".
-- "limits" maps the name of each class that has any to its rules, and is null when none has.

-- Whether a job that would rather resume on one worker may run on this one.
create or replace function {schema}.job_may_move(affinity uuid, lease interval) returns boolean language plpgsql as $$
begin
    -- After a restart of Postgres, that worker gets one lease in which to come back.
    return (select alive_until < {schema}.clock() and pg_postmaster_start_time() < clock_timestamp() - lease
            from {schema}.processes where id = affinity) is not false;
end $$;

-- The columns that a worker needs, since whole rows are dear to pass around. Those of fixed width come first, where
-- Postgres reaches them fastest. "fields" is null if it takes more than "largest" bytes.
create type {schema}.claimed_job as (
    id bigint, run_at float8, created_at float8, attempts integer, revision integer, journal_length integer,
    version integer, turn integer, entangled boolean, name text, fields jsonb, trace text, restart uuid, recurrence json
);

create or replace function {schema}.job_as_claimed(j {schema}.jobs, largest integer)
returns {schema}.claimed_job language sql stable as $$
    select row(
        j.id, date_part('epoch', greatest(j.run_at, '1900-01-01 00:00+00')), date_part('epoch', j.created_at),
        j.attempts, j.revision, j.journal_length, coalesce(j.turn_version, j.version), {schema}.job_turn(j),
        j.parent_id is not null or j.lane_key <> '', j.name,
        case when octet_length(j.fields::text) <= largest then j.fields end, j.trace, j.restart,
        case when {schema}.job_recurs(j) or j.wake is not null or j.replacement is not null then json_build_object(
            'timer', j.timer, 'armed_at', j.armed_at, 'fires', j.fires, 'timer_due', j.timer_due, 'timers', j.timers,
            'listens', j.listens, 'wake', j.wake, 'replacement', j.replacement - 'fields') end
    )::{schema}.claimed_job
$$;

-- Locks up to "wanted" due jobs: the highest priority first, then the name that has waited longest.
-- A class in "bookmarks" is read from that run_at and id on: see jobs/working/bookmarks.py.
-- It has no planner settings of its own, because its only caller, jobs_exchange, sets them.
create or replace function {schema}.jobs_choose(
    worker_id uuid, lease interval, names text[], priorities integer[], versions integer[], limits jsonb,
    schema_version integer, wanted integer, bookmarks jsonb
) returns bigint[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    class record;
    chosen bigint[];
    waking bigint[];
    all_chosen bigint[];
begin
    for class in
        select c.name, c.version, c.rules, coalesce(oldest.run_at, to_timestamp((bookmark -> 0)::float8)) as run_at,
               coalesce(oldest.id, (bookmark -> 1)::bigint) as id
        from (
            select *, limits -> name as rules, bookmarks -> name as bookmark,
                   case when limits ? name then {schema}.jobs_next_lane(name, limits -> name) else '' end as source
            from unnest(names, priorities, versions) c(name, priority, version)
        ) c left join lateral (
            select run_at, id from {schema}.jobs
            where name = c.name and lane_key = c.source and state in ('pending', 'waiting') and run_at <= moment
              and bookmark is null
            order by run_at, id limit 1
        ) oldest on true
        where (oldest.id is not null or bookmark is not null or c.source <> '')
          and not exists (select from {schema}.job_pauses p where p.name = c.name)
        order by c.priority desc, run_at, id
    loop
        if class.rules is null then
            select array_agg(id), array_agg(id) filter (where between_turns) into chosen, waking from (
                select id, {schema}.job_between_turns(j) as between_turns from {schema}.jobs j
                where name = class.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= moment
                  and (run_at, id) >= (class.run_at, class.id)
                  and lease_until is null and {schema}.job_suits(j, class.version, schema_version)
                  and (affinity is null or affinity = worker_id or {schema}.job_may_move(affinity, lease))
                order by run_at, id limit wanted for no key update skip locked
            ) due;
        else
            chosen := {schema}.jobs_admit(
                job_name => class.name, rules => class.rules, class_version => class.version,
                schema_version => schema_version, worker_id => worker_id, lease => lease, wanted => wanted);
            -- In the condition, the state would tempt the planner to read the index of all unfinished jobs.
            select array_agg(id) filter (where {schema}.job_between_turns(j)) into waking
            from {schema}.jobs j where id = any(chosen);
        end if;
        continue when chosen is null;
        if waking is not null then
            perform {schema}.jobs_begin_turn(j, class.version) from {schema}.jobs j where id = any(waking);
        end if;
        all_chosen := all_chosen || chosen;
        wanted := wanted - cardinality(chosen);
        exit when wanted = 0;
    end loop;
    return all_chosen;
end $$;

-- The attempts that have not been seen to end, with a condition for each of the two indexes that hold them.
create or replace view {schema}.job_leases as
select id, name, token, lease_until, true as running from {schema}.jobs where state = 'running'
union all
select id, name, token, lease_until, false from {schema}.jobs
where state <> 'running' and lease_until is not null;

-- A cancelled job's lease is renewed until its attempt has ended, but it is not among those returned as running.
create or replace function {schema}.jobs_renew(claims uuid[], lease interval)
returns table (claim uuid, ids bigint[]) language plpgsql {by_index} as $$
begin
    update {schema}.jobs set lease_until = {schema}.clock() + lease where id = any(array(
        select id from {schema}.jobs
        where id = any(array(select id from {schema}.job_leases where token = any(claims)))
          and token = any(claims) and lease_until is not null
        for no key update skip locked));
    return query select token, array_agg(id) from {schema}.job_leases where running and token = any(claims) group by 1;
end $$;

-- Takes over the attempts whose lease has run out, in order to end them. A renewal skips a row that somebody's
-- open transaction has locked, so a worker that has been seen since it should have renewed gets one more lease.
-- Ending an attempt runs none of the job's code, so a worker with any version of the class may do it.
create or replace function {schema}.jobs_take_abandoned(
    claim uuid, lease interval, names text[], schema_version integer, own_claims uuid[]
) returns setof {schema}.jobs language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    job {schema}.jobs;
begin
    if pg_postmaster_start_time() > clock_timestamp() - lease then
        return;  -- After a restart of Postgres, owners get one lease in which to come back.
    end if;
    for job in
        select * from {schema}.jobs j
        where id = any(array(select id from {schema}.job_leases where lease_until < moment and name = any(names)))
          and lease_until < moment and token <> all(own_claims) and {schema}.job_suits(j, least_version, schema_version)
        limit 1000 for no key update skip locked
    loop
        if job.spared_until is distinct from job.lease_until and exists (
            select from {schema}.processes
            where kind = 'worker' and name = job.worker and started_at <= job.started_at and alive_until > moment
              and seen_at > job.lease_until - lease / 2
        ) then
            update {schema}.jobs set lease_until = moment + lease, spared_until = moment + lease where id = job.id;
        else
            return query
            update {schema}.jobs j set token = claim, lease_until = moment + lease where id = job.id returning j.*;
        end if;
    end loop;
end $$;

-- When the next job falls due, whether one is due that could not be taken, and when the next lease runs out.
create or replace function {schema}.jobs_look_ahead(
    names text[], versions integer[], limits jsonb, schema_version integer, since timestamptz,
    out next_due timestamptz, out passed_over boolean, out next_expiry timestamptz
) language plpgsql {by_index} as $$
begin
    select min(least(
               (select min(run_at) from {schema}.jobs
                where name = c.name and lane_key = '' and state in ('pending', 'waiting') and run_at > since),
               case when limits ? c.name then {schema}.jobs_lanes_due(c.name, limits -> c.name) end)),
           bool_or((select true from {schema}.jobs j
                    where name = c.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= since
                      and lease_until is null and {schema}.job_suits(j, c.version, schema_version)
                    order by run_at limit 1))
    into next_due, passed_over
    from unnest(names, versions) c(name, version)
    where not exists (select from {schema}.job_pauses p where p.name = c.name);
    select min(lease_until) into next_expiry from {schema}.job_leases where name = any(names);
end $$;

-- The worker's whole round trip: write what has ended, take what is due, and learn when to come back.
-- Returns a row for each job taken, and then one with the rest. "bells" are the names to be notified of, if any.
create or replace function {schema}.jobs_exchange(
    claim uuid, worker_id uuid, worker_name text, lease interval, repeated boolean,
    -- What has ended or started since the last exchange.
    outcomes json, entangled boolean, started bigint[],
    success_ids bigint[], success_tokens uuid[], success_keeps float8[], success_results text[],
    -- The worker's classes.
    names text[], priorities integer[], versions integer[], limits jsonb, schema_version integer,
    -- What it asks for.
    wanted integer, largest integer, bookmarks jsonb, bells text[], insist boolean, look_ahead boolean
) returns table (
    job {schema}.claimed_job, written bigint[], next_due timestamptz, unsure boolean, next_expiry timestamptz,
    more_to_sort boolean, now timestamptz
) language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    claimed_at timestamptz;
    ended bigint[];
    chosen bigint[];
    heard boolean := true;
    more boolean := false;
    taken integer := 0;
    ahead record;
begin
    -- A try that timed out may still be running, and its repeat must see what it took.
    perform pg_advisory_xact_lock(hashtextextended(claim::text, 0));
    if entangled then
        perform {schema}.jobs_lock();
    end if;
    if started is not null then
        perform {schema}.jobs_confirm_starts(started, worker_id);
    end if;
    if success_ids is not null then
        ended := {schema}.jobs_succeed(
            ids => success_ids, tokens => success_tokens, keeps => success_keeps, results => success_results);
    end if;
    if outcomes is not null then
        ended := ended || {schema}.jobs_end_attempts(outcomes);
    end if;
    if look_ahead and schema_version >= {schema}.this_release() then
        more := {schema}.jobs_mend_lanes(names, limits);
    end if;
    if limits is not null and wanted > 0 then
        more := {schema}.jobs_sort_into_lanes(limits) or more;
    end if;
    if repeated then  -- The first try may have committed, and only its reply been lost.
        return query
        select {schema}.job_as_claimed(j, largest), written, next_due, unsure, next_expiry, more_to_sort, now
        from {schema}.jobs j where state = 'running' and token = claim;
        get diagnostics taken = row_count;
    end if;
    if taken = 0 and wanted > 0 then
        chosen := {schema}.jobs_choose(
            worker_id => worker_id, lease => lease, names => names, priorities => priorities, versions => versions,
            limits => limits, schema_version => schema_version, wanted => wanted, bookmarks => bookmarks);
    end if;
    if chosen is not null then
        claimed_at := {schema}.clock();
        return query
        update {schema}.jobs j
        set state = 'running', token = claim, lease_until = claimed_at + lease, worker = worker_name,
            started_at = claimed_at, affinity = null, reason = null,
            -- Waking from a wait goes on with the same attempt.
            attempts = case when state = 'waiting' then greatest(attempts, 1) else attempts + 1 end
        where id = any(chosen)
        returning {schema}.job_as_claimed(j, largest), written, next_due, unsure, next_expiry, more_to_sort, now;
        taken := cardinality(chosen);
    end if;
    if bells is not null and taken < wanted then
        -- A job enqueued between jobs_choose and this sends no notification. jobs_look_ahead finds it.
        heard := {schema}.jobs_listen(bells, insist);
    elsif bells is not null and bookmarks is null then
        -- It comes back once it has a free slot, so it stops listening. A worker with bookmarks has stopped already.
        perform pg_advisory_unlock_all();
    end if;
    if taken < wanted or look_ahead then
        ahead := {schema}.jobs_look_ahead(names, versions, limits, schema_version, moment);
        next_due := ahead.next_due;
        unsure := ahead.passed_over or not heard;
        next_expiry := ahead.next_expiry;
    end if;
    written := ended;
    more_to_sort := more;
    now := {schema}.clock();
    return next;
end $$;

-- The names of jobs that have been due for a while, and that no live worker may take.
create or replace function {schema}.jobs_unserved(patience interval) returns text[] language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
begin
    return array(
        with recursive known as (  -- Hops from name to name along the index.
            select min(name) as name from {schema}.jobs where state in ('pending', 'waiting')
            union all
            select (select min(name) from {schema}.jobs where state in ('pending', 'waiting') and name > known.name)
            from known where name is not null
        )
        select distinct known.name from known, lateral (
            (select j from {schema}.jobs j where name = known.name and lane_key = '' and state in ('pending', 'waiting')
             order by run_at limit 1)
            union all
            (select j from {schema}.jobs j where name = known.name and lane_key > '' and state in ('pending', 'waiting')
             order by lane_key, run_at limit 1)
        ) oldest(job)
        where (job).run_at <= moment - patience and not exists (
            select from {schema}.processes p
            where alive_until > moment and known.name = any(job_names) and {schema}.job_suits(
                job, coalesce(job_versions[array_position(job_names, known.name)], 1), p.schema_version)));
end $$;
