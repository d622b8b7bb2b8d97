"""Stand-alone scripts for single cases, cut from the suite's own source so that they judge as it does."""
