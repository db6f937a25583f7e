"""The geometry and the region of interest from which BI-RADS descriptors are measured."""
