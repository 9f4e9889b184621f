"""Inside the sandbox: watching any function or layer. Nothing here names an assignment."""
