"""Learning a metric with the help of older models: of another version, workload or machine."""
