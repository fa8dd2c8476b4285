"""`earmark train` on a cluster: ray job submit --working-dir jobs -- python train.py --home DIR"""

from earmark.cli import job

if __name__ == "__main__":
    job("train")
