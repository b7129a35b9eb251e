"""Pure decisions. Policy is handed the state, what happened, the time and a random draw."""
