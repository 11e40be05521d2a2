// Lets the simulation decide what the disk does, and what OpenSSL takes for random.
#include <stdbool.h>

typedef enum {
    /// Takes room: a write, a new folder, an allocation.
    DiskCallAdd,
    /// A sync, a rename, a deletion or a truncation.
    DiskCallChange,
} DiskCall;

/// `decide` is asked before each call that changes a disk, and returns an `errno` to fail it with, or 0.
/// `free_bytes` gives the room that a disk reports.
void hook_disk(int (*_Nonnull decide)(DiskCall), long (*_Nonnull free_bytes)(void));

/// Makes keys, signatures and handshakes the same for the same seed. They are then no secret.
bool seed_openssl(unsigned long seed);

/// fork(2), which Swift hides. The simulation has one thread, so it is safe there.
int fork_process(void);
