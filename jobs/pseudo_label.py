"""`earmark pseudo-label` on a cluster: ray job submit --working-dir jobs -- python pseudo_label.py --home DIR"""

from earmark.cli import job

if __name__ == "__main__":
    job("pseudo-label")
