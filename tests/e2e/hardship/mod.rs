//! The lease on its worst day: races, crashes, signals, long deploys and bad data.
