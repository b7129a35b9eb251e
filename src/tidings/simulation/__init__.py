"""The real engine, policy and store on a virtual clock, among simulated vendors."""
