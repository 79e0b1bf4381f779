import sys

from benchmarks.harness import run_topics

if __name__ == "__main__":
    run_topics("benchmarks.papers", sys.argv[1:])
