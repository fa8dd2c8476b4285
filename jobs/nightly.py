"""`earmark run` on a cluster: ray job submit --working-dir jobs -- python nightly.py --home DIR"""

from earmark.cli import job

if __name__ == "__main__":
    job("run")
