"""The plugins that ship with sonoselect. They use its public API, like anyone else's."""
