-- A follow-up stays on its page for a while after it is done, so that this can be undone.
alter table crm.follow_ups add done_at timestamptz;

-- The job that tries to send it, so that the message is shown as not sent when that job gives up.
alter table crm.deliveries add job_id bigint;

insert into crm.migrations values (3);
