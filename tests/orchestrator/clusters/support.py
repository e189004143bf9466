import subprocess
from contextlib import contextmanager

from tests.support import PERFCAMP, table, write


def campaign(run="echo {n}", count=12, system="", measure="repeats = 1", n="{ min = 1, max = 99 }"):
    text = f"""
        [options]
        n = {n}
        [system]
        shell = true
        run = '''{run}'''
        {system}
        [measure]
        {measure}
        [learn]
        sampling = "random"
        learner = "cart"
        [stop]
        rule = "budget"
        max_configurations = {count}"""
    return write("c.toml", text)


def runs(purpose="measure"):
    return [row for row in table("export", "c.perfcamp", "--output") if row["purpose"] == purpose]


@contextmanager
def background(*command, **settings):
    with subprocess.Popen(list(map(str, command)), **settings) as process:
        try:
            yield process
        finally:
            process.terminate()


def running(*arguments):
    return background(
        *PERFCAMP, "run", *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
