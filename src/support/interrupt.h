#pragma once

// Lets a host such as Python stop a long compile.

namespace frit {

/// `hook` stops the work by throwing. It is called on the thread that compiles.
void set_interrupt_hook(void (*hook)());

/// Calls the hook, unless this thread has done so in the last 50 ms. So it is cheap enough for any loop over
/// nodes or sections. The hook may run the host's code, and so frit's: hold no lock.
void check_interrupt();

}  // namespace frit
