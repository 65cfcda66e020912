//! Many hosts and many holders: all or nothing, the queue, validation and `status`.
