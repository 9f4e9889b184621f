"""Inside the sandbox: loading a submission's files and notebooks. It decides nothing."""
