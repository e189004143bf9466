import shutil
import subprocess
from contextlib import contextmanager

from tests.support import PERFCAMP, ROOT, require_tools, table, write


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


def mpi_campaign(most, before="touch nodes"):
    """The example, on up to so many hosts. A run prints what `before` has written to the file `nodes`."""
    require_tools("mpicc", "mpiexec")
    shutil.copy(ROOT / "examples" / "mpi" / "heat.c", ".")
    system = (ROOT / "examples" / "mpi" / "heat.toml").read_text().partition("[system]")[2]
    system = system.replace('{halo}"', '{halo} && cat nodes"').replace(
        "\nnodes", f"\nshell = true\nbefore = '{before}'\nnodes"
    )
    options = f"[options]\nranks = {{ min = 1, max = {most} }}\nhalo = [4]\nsize = [64]\n"
    return write(
        "c.toml", f"{options}[system]{system}[metrics.heat]\njson = 'heat'\n[measure]\nrepeats = 1\n"
    )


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
