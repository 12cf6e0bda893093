-- A worker's round trip, and the move into the phase "running".

-- Whether a job that would rather resume on one worker may run on this one.
create or replace function {schema}.job_may_move(affinity uuid, lease interval) returns boolean language plpgsql as $$
begin
    -- After a restart of Postgres, that worker gets one lease in which to come back.
    return (select alive_until < {schema}.clock() and pg_postmaster_start_time() < clock_timestamp() - lease
            from {schema}.processes where id = affinity) is not false;
end $$;

-- What an attempt needs from the other tables.
create or replace function {schema}.job_history(job {schema}.jobs) returns json language plpgsql as $$
begin
    return (
        select json_build_object(
            'journal_length', (select coalesce(max(position) + 1, 0) from {schema}.job_journal
                               where job_id = job.id and turn = job.turn),
            'timers', (
                select json_agg(timer) from (
                    select *, {schema}.job_timer_is_stopped(t) as stopped from {schema}.job_timers t
                    where job_id = job.id) timer),
            'listens', (select signals from {schema}.job_listeners where job_id = job.id),
            'spacing', (select spacing from {schema}.job_listeners where job_id = job.id),
            'owes', exists (select from {schema}.job_owed_turns o
                            where job_id = job.id and not {schema}.job_is_no_longer_owed(o)),
            'has_past_fields', exists (select from {schema}.job_past_fields where job_id = job.id),
            'overtaken', job.turn < job.turns and exists (
                select from {schema}.job_turns
                where job_id = job.id and number > job.turn and status not in ('missed', 'retried')),
            'task_tick', job.task_tick,
            'standing', (
                select json_build_object(
                    'failures', case saved_entries when {schema}.job_saved_entries(job) then failures else 0 end,
                    'accompanied', accompanied, 'suspect', suspect, 'on_trial', on_trial, 'waived', waived,
                    'restart', restart)
                from {schema}.job_standings s where s.job_id = job.id and s.turn = job.turn),
            -- A retry leaves a gap in the stream's ids, even if it has no events yet.
            'has_stream', exists (select from {schema}.job_events where job_id = job.id)
                or exists (select from {schema}.job_actions where job_id = job.id),
            'wake', turn.wake, 'version', turn.version, 'replacement', job.replacement - '{fields,hints}'::text[])
        from (select) always left join {schema}.job_turns turn on job_id = job.id and number = job.turn);
end $$;

create type {schema}.claimed_job as (
    id bigint, run_at timestamptz, created_at timestamptz, attempts integer, revision integer, version integer,
    turn integer, name text, fields jsonb, hints jsonb, trace text, restart uuid, history json
);

-- "fields" and "hints" are null if they take more than "largest" bytes.
create or replace function {schema}.job_as_claimed(j {schema}.jobs, largest integer, has_history boolean)
returns {schema}.claimed_job language sql as $$
    select row(
        j.id, greatest(j.run_at, '1900-01-01 00:00+00'), j.created_at, j.attempts, j.revision, j.version,
        j.turn, j.name,
        case when octet_length(j.fields::text) + coalesce(octet_length(j.hints::text), 0) <= largest then j.fields end,
        case when octet_length(j.hints::text) <= largest then j.hints end,
        j.trace, j.restart, case when has_history then {schema}.job_history(j) end
    )::{schema}.claimed_job
$$;

create or replace function {schema}.jobs_first_of_older(
    job_name text, newest integer, since timestamptz, until timestamptz
) returns table (its_version integer, due timestamptz, job_id bigint) language plpgsql stable as $$
begin
    loop
        select least_version, run_at, id into its_version, due, job_id from {schema}.jobs
        where name = job_name and partition_key = '' and state in ('pending', 'waiting')
          and least_version between coalesce(its_version + 1, 1) and newest - 1 and run_at between since and until
        order by least_version, run_at, id limit 1;
        exit when not found;
        return next;
    end loop;
end $$;

-- For each of the worker's classes that is not paused, and each version of it that the worker may run, the first job
-- that is not held and is due between "since" and "until". "limited" chooses the classes with limits or those without,
-- and null all of them. A class in "bookmarks" is taken to go on from there: see jobs/working/bookmarks.py.
create or replace function {schema}.jobs_first_of_classes(
    own_id uuid, since timestamptz, until timestamptz, limited boolean, bookmarks jsonb
) returns table (name text, priority integer, rules jsonb, version integer, run_at timestamptz, id bigint)
language sql stable as $$
    select c.name, priority, rules, first.* from {schema}.worker_classes c, lateral (
        select (mark ->> 0)::integer, (mark ->> 1)::timestamptz, (mark ->> 2)::bigint
        from (select bookmarks -> c.name) b(mark) where mark is not null
        union all
        (select least_version, run_at, id from {schema}.jobs
         where (bookmarks ? c.name) is not true and name = c.name and partition_key = ''
           and state in ('pending', 'waiting') and least_version = c.version and run_at between since and until
         order by run_at, id limit 1)
        union all
        select * from {schema}.jobs_first_of_older(c.name, c.version, since, until)
        where (bookmarks ? c.name) is not true and c.version > 1
    ) first
    where worker_id = own_id and (limited = (rules is not null)) is not false
      and not exists (select from {schema}.job_pauses p where p.name = c.name)
$$;

-- Locks up to "wanted" due jobs: the highest priority first, then the class that has waited longest.
-- "next_due" is when limits may let more start.
create or replace function {schema}.jobs_choose(
    claim uuid, own_id uuid, lease interval, wanted integer, has_limits boolean, bookmarks jsonb, since timestamptz,
    out chosen bigint[], out next_due timestamptz
) language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    limited {schema}.limited_class[];
    source record;
    admitted record;
    taken bigint[];
    new_turns bigint[];
    read_before bigint;
begin
    if has_limits then
        next_due := case when {schema}.jobs_hold_due(own_id, since) then moment end;
        read_before := {schema}.job_partitions_read();
        limited := {schema}.jobs_limited_classes(own_id);
        if {schema}.job_partitions_read() - read_before > cardinality(limited) + 50 then
            perform {schema}.jobs_leave_dead_rows(own_id);
        end if;
    end if;
    for source in
        select name, priority, version, run_at, id
        from {schema}.jobs_first_of_classes(own_id, since, moment, limited => false, bookmarks => bookmarks)
        union all  -- The limited classes of one priority take turns among themselves.
        select null, priority, null, min(run_at), null from unnest(limited) where is_own group by priority
        order by priority desc, run_at, id
    loop
        if source.name is null then
            admitted := {schema}.jobs_admit(claim, own_id, lease, wanted, limited, source.priority);
            next_due := least(next_due, admitted.next_due);
            select array_agg(id), array_agg(id) filter (where {schema}.job_between_turns(j)) into taken, new_turns
            from {schema}.jobs j where id = any(admitted.chosen);
        else
            select array_agg(id), array_agg(id) filter (where phase = 'between_turns') into taken, new_turns from (
                select id, phase from {schema}.jobs
                where name = source.name and partition_key = '' and state in ('pending', 'waiting')
                  and least_version = source.version and (run_at, id) >= (source.run_at, source.id) and run_at <= moment
                  and phase <> 'stopping'
                  and (affinity is null or affinity = own_id or {schema}.job_may_move(affinity, lease))
                order by run_at, id limit wanted for no key update skip locked
            ) due;
        end if;
        continue when taken is null;
        wanted := wanted - cardinality(taken);
        if new_turns is not null then
            perform {schema}.jobs_begin_turn(j, c.version, c.catch_up)
            from {schema}.jobs j join {schema}.worker_classes c on c.worker_id = own_id and c.name = j.name
            where id = any(new_turns);
        end if;
        chosen := chosen || taken;
        exit when wanted = 0;
    end loop;
end $$;

-- When the next job falls due after "moment", and when the first job or recheck did or will. With a "cursor" it looks
-- no further back than that, and only a second ahead, since a job that was woken early leaves an entry in the future.
create or replace function {schema}.jobs_look_ahead(
    own_id uuid, moment timestamptz, cursor timestamptz, out next_due timestamptz, out first_due timestamptz
) language plpgsql as $$
declare
    since timestamptz := coalesce(cursor, '-infinity');
    until timestamptz := case when cursor is null then 'infinity' else moment + interval '1 second' end;
begin
    select min(case when f.run_at > moment then f.run_at else (
               select min(run_at) from {schema}.jobs
               where name = f.name and partition_key = '' and state in ('pending', 'waiting')
                 and least_version = f.version and run_at > moment and run_at <= until) end),
           least(min(greatest(f.run_at, '1900-01-01 00:00+00')),
                 (select least(asked_at, moment) from {schema}.job_rechecks where asked_at >= since
                  order by asked_at limit 1))
    into next_due, first_due
    from {schema}.jobs_first_of_classes(own_id, since, until, limited => null, bookmarks => null) f;
    next_due := least(next_due, nullif(until, 'infinity'));
end $$;

-- How many index entries this session has lately read in search of jobs. Dead ones count while a snapshot needs them.
create or replace function {schema}.jobs_entries_read() returns bigint language sql as $$
    select pg_stat_get_xact_tuples_returned('{schema}.jobs_unfinished'::regclass)
         + pg_stat_get_xact_tuples_returned('{schema}.jobs_claimed'::regclass)
         + pg_stat_get_xact_tuples_returned('{schema}.job_rechecks_asked'::regclass)
$$;

-- Does the reading that an exchange with a cursor leaves out.
create or replace function {schema}.jobs_look_behind(
    own_id uuid, out first_due timestamptz, out next_expiry timestamptz, out entries_read bigint, out now timestamptz
) language plpgsql {by_index} as $$
begin
    perform {schema}.jobs_drop_finished_leases(own_id);
    entries_read := {schema}.jobs_entries_read();
    first_due := ({schema}.jobs_look_ahead(own_id, {schema}.clock(), cursor => null)).first_due;
    next_expiry := least({schema}.jobs_next_expiry(own_id, thorough => true),
                         {schema}.jobs_next_deadline(own_id) - interval '1 microsecond');
    entries_read := {schema}.jobs_entries_read() - entries_read;
    now := {schema}.clock();
end $$;

-- The worker's whole round trip: write what has ended, take what is due, and learn when to come back. It returns a row
-- for each job taken, one for each whose outcome could not be written, and one with the rest: see Exchange in
-- store/jobs/attempts.py. The functions that it calls run with its planner settings.
create or replace function {schema}.jobs_exchange(
    claim uuid, own_id uuid, worker_name text, lease interval, repeated boolean,
    outcomes json, outcome_count integer, places json, wanted integer, largest integer, has_limits boolean,
    bookmarks jsonb, listen boolean, insist boolean, upkeep boolean, cursor timestamptz default null,
    free_slots integer default null
) returns table (
    job {schema}.claimed_job, is_new boolean, written bigint[], next_due timestamptz, unsure boolean,
    next_expiry timestamptz, more_upkeep boolean, unregistered boolean, now timestamptz, clear_until timestamptz,
    entries_read bigint
) language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    since timestamptz := coalesce(cursor, '-infinity');
    ended bigint[];
    more_to_do boolean;
    listens boolean := listen and bookmarks is null;
    heard boolean;
    there_are record;
    choice record;
    claimed_at timestamptz;
    taken integer := 0;
    limits_due timestamptz;
    ahead record;
    deadline timestamptz;
    missed record;
begin
    -- A try that timed out may still be running, and its repeat must see what it took.
    select pg_advisory_xact_lock(hashtextextended(claim::text, 0)),
           exists (select from {schema}.job_rechecks where asked_at >= since) as rechecks,
           cursor is not null or exists (select from {schema}.job_order) as ordered_jobs
    into there_are;
    if there_are.rechecks then
        more_to_do := {schema}.jobs_recheck(since);
    end if;
    if places is not null then
        perform {schema}.jobs_report_places(places);
    end if;
    if outcomes is not null then
        ended := {schema}.jobs_end_attempts(outcomes);
        if cardinality(ended) < outcome_count then
            for missed in select * from {schema}.jobs_end_stopping(outcomes, ended) loop
                if missed.is_written then
                    ended := ended || (missed.job).id;
                else
                    return query select {schema}.job_as_claimed(missed.job, 0, true), false, written, next_due, unsure,
                                        next_expiry, more_upkeep, unregistered, now, clear_until, entries_read;
                end if;
            end loop;
        end if;
        if bookmarks is null and cursor is null then  -- During a backlog or a long snapshot, that is left for later.
            perform {schema}.jobs_drop_finished_leases(own_id);
        end if;
        if there_are.ordered_jobs then
            perform {schema}.jobs_recheck_order(ended);
        end if;
    end if;
    if upkeep then
        more_upkeep := {schema}.jobs_follow_new_rules(own_id) or {schema}.jobs_take_from_older(own_id);
    end if;
    if listens then  -- Before it looks, since a job enqueued in between would send no notification.
        heard := {schema}.jobs_listen(own_id, insist);
    end if;
    if repeated then  -- The first try may have committed, and only its reply been lost.
        return query
        select {schema}.job_as_claimed(j, largest, revision > 0), true, written, next_due, unsure, next_expiry,
               more_upkeep, unregistered, now, clear_until, entries_read
        from {schema}.jobs j where token = claim and phase = 'running';
        get diagnostics taken = row_count;
        more_to_do := true;
    end if;
    if taken = 0 and wanted > 0 then
        choice := {schema}.jobs_choose(claim, own_id, lease, wanted, has_limits, bookmarks, since);
        limits_due := choice.next_due;
        if choice.chosen is not null then
            claimed_at := {schema}.clock();
            insert into {schema}.job_leases values (claim, own_id, claimed_at + lease)
            on conflict (token) do update set expires_at = excluded.expires_at;
            return query
            update {schema}.jobs j
            set phase = 'running', state = 'running', token = claim, worker = worker_name, started_at = claimed_at,
                partition_key = '', affinity = null, reason = null,
                -- Waking from a wait goes on with the same attempt.
                attempts = case when state = 'waiting' then greatest(attempts, 1) else attempts + 1 end
            where id = any(choice.chosen)
            returning {schema}.job_as_claimed(j, largest, revision > 0), true, written, next_due, unsure, next_expiry,
                      more_upkeep, unregistered, now, clear_until, entries_read;
            get diagnostics taken = row_count;
        end if;
    end if;
    if listens and taken >= least(wanted, free_slots) then
        perform pg_advisory_unlock_all();  -- It comes back once it has a free slot, so it stops listening.
    elsif listens then
        unsure := not heard;
    elsif listen and taken < wanted then
        more_to_do := true;  -- The backlog has ended, and it has yet to listen.
    end if;
    if taken < wanted or upkeep then
        entries_read := {schema}.jobs_entries_read();
        ahead := {schema}.jobs_look_ahead(own_id, moment, cursor);
        clear_until := least(ahead.first_due, moment);
        next_due := least(ahead.next_due, limits_due);
        unsure := unsure or ahead.first_due <= moment;
        if cursor is null then
            deadline := {schema}.jobs_next_deadline(own_id);
            next_expiry := least({schema}.jobs_next_expiry(own_id, upkeep), deadline - interval '1 microsecond');
        end if;
        entries_read := {schema}.jobs_entries_read() - entries_read;
        if deadline > {schema}.clock() then
            next_due := least(next_due, deadline);
        end if;
        unregistered := not exists (select from {schema}.processes where id = own_id);
    end if;
    if more_to_do then
        next_due := moment;
    end if;
    written := ended;
    now := {schema}.clock();
    return next;
end $$;
