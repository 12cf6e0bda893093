// graphile-worker, with the batching of its guide to performance. It keeps stamps as benchmarks/probe.py does.

const fs = require("node:fs");
const { makeWorkerUtils, run, runMigrations } = require("graphile-worker");

const plan = JSON.parse(process.env.BENCHMARK_PLAN);
const stamps = [];

function stamp() {
  stamps.push((performance.timeOrigin + performance.now()) / 1000);
  if (stamps.length === plan.jobs) console.log("All jobs have started.");
}

process.on("SIGUSR1", () => {
  fs.writeFileSync(`${process.pid}.draft`, JSON.stringify(stamps));
  fs.renameSync(`${process.pid}.draft`, `${process.pid}.stamps`);
});

const roles = {
  install: () => runMigrations({ connectionString: plan.url }),

  async fill() {
    const utils = await makeWorkerUtils({ connectionString: plan.url });
    await utils.addJobs(Array.from({ length: plan.jobs }, () => ({ identifier: "empty", payload: {} })));
    await utils.release();
  },

  async worker() {
    const worker = {
      connectionString: plan.url,
      concurrentJobs: plan.concurrency,
      maxPoolSize: plan.concurrency + 1,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    };
    await run({ preset: { worker }, taskList: { empty: async () => stamp() } });
    console.log("The child is ready.");
  },
};

roles[process.argv[2]]();
