"""A stand-in for SLURM's sbatch. --wrap jobs run at once, in turn; a script runs in the background."""

import argparse
import os
import subprocess

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("script", nargs="?")
for flag in ("--parsable", "--requeue"):
    parser.add_argument(flag, action="store_true")
for option in ("--array", "--cpus-per-task", "--dependency", "--mem", "--output", "--time", "--wrap"):
    parser.add_argument(option)
job = parser.parse_args()
assert job.dependency is None or job.dependency.removeprefix("afterok:").isdecimal()

if job.script:
    with open(job.script) as script, open("job.log", "a") as log:  # noqa: PTH123
        body = script.read().rstrip().rsplit("\n", 1)
        print(subprocess.Popen(["bash", "-c", "\nexec ".join(body)], stdout=log, stderr=log).pid)
else:
    first, last = map(int, (job.array or "0-0").split("-"))
    for task in range(first, last + 1):
        slurm = {"SLURM_ARRAY_TASK_ID": str(task), "SLURM_CPUS_PER_TASK": job.cpus_per_task or "1"}
        subprocess.run(["sh", "-c", job.wrap], env=os.environ | slurm, check=True)
    print(os.getpid())
