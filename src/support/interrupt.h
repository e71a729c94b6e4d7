#pragma once

// Lets a host such as Python stop a long compile.

namespace frit {

/// `hook` stops the work by throwing. It is called on the thread that compiles.
void set_interrupt_hook(void (*hook)());

/// Calls the hook, unless this thread has done so in the last 50 ms, so it is cheap enough for any loop over
/// nodes or sections. Hold no lock when calling it: the hook may run host code that calls back into frit.
void check_interrupt();

}  // namespace frit
