"""Arguments and printing. Each command is a module, imported only when it runs."""
