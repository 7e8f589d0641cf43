"""The MIR model, its readers and its printer."""
