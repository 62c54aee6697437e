"""From a job to a measurement: a device, one bounded process, and what it showed."""
