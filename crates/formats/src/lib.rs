//! Readers and writers for tables, draws and run folders.
