"""The devices that a job can run on. The meter imports this for each run, so it stays empty."""
