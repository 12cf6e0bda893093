-- An agent's turn is one run of pydantic-ai's, whose steps save other things. This comes after 010_jobs.sql.

create table {schema}.job_approvals (
    job_id bigint not null references {schema}.jobs on delete cascade,
    signal text not null,
    call_id text not null,
    turn integer not null,
    tool text not null,
    args text not null,
    asked_at timestamptz not null,
    expires_at timestamptz not null,
    approved boolean,
    primary key (job_id, signal),
    unique (job_id, call_id)
);

create table {schema}.job_spending (
    job_id bigint not null references {schema}.jobs on delete cascade,
    number bigint not null,
    tokens_before bigint not null,
    tokens bigint not null,
    spent_at timestamptz not null,
    primary key (job_id, number)
);
create index on {schema}.job_spending (job_id, tokens_before, number);

-- The entries of turns that are under way or may be retried. Postgres reads no JSON with a NUL in it, so the messages
-- are cut out as text, and a NUL in them becomes U+FFFD. The conversation's memories stay as they are.
with old as (
    select job_id, turn, position, name, regexp_replace(
        substring(result from '\],"messages":("(?:[^"\\]|\\.)*")')::json #>> '{}',
        '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::json -> 0 as message
    from {schema}.job_journal
    where kind = 'step' and ((name = 'ask_model' and starts_with(result, '{"memory":{"said":'))
                             or (name = 'call_tool' and starts_with(result, '{"said":')))
), converted as (
    update {schema}.job_journal e
    set name = case old.name when 'call_tool' then left('call_tool ' || (part ->> 'tool_name'), 200) else old.name end,
        digest = left('turn ' || case old.name when 'call_tool' then part ->> 'tool_call_id' else '' end, 300),
        result = case
            when old.name = 'ask_model' then message
            when part ->> 'part_kind' = 'retry-prompt' or part ->> 'outcome' = 'retried'
                then json_build_object('kind', 'model_retry', 'message', part ->> 'content')
            else json_build_object('kind', 'tool_return', 'result', part -> 'content') end
    from old, lateral (select message -> 'parts' -> 0) first(part)
    where (e.job_id, e.turn, e.position) = (old.job_id, old.turn, old.position) and message is not null
    returning e.job_id, e.turn
)
-- Such a turn now takes further steps, and none for a call that was refused, so it may pass entries by.
insert into {schema}.job_standings (job_id, turn, waived)
select distinct job_id, turn, '{mismatch}'::text[] from converted
on conflict (job_id, turn) do update set waived = excluded.waived;
