"""One module a vendor, named for its provider type, with a class named `Twin`."""
