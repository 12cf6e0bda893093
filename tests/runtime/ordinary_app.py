"""Ordinary code that is hard on its process."""

import ctypes
import multiprocessing

from elements_cron import App, Job, sql_sync

app = App(lease=1.5)


def use_pools():
    for _ in range(5):
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
        with multiprocessing.get_context("fork").Pool(1):
            pass  # Its child is told to end before it has begun.


class PooledJob(Job):
    def run(self):
        use_pools()


@app.cron("every february 29")
def pooled():
    use_pools()
    PooledJob().schedule_sync()


@app.cron("every february 29")
def holds_the_gil():
    ctypes.PyDLL(None).sleep(2)
    sql_sync("select 1")
