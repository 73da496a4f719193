// SPDX-License-Identifier: GPL-2.0-only
// Brings the C++ runtime into a C program.
#include <exception>

// Gives what it catches, which should be own; or -1 if it came in with another's exception.
extern "C" long rethrow_after(long own, int (*wait)())
{
	if (std::current_exception())
		return -1;
	try {
		try {
			throw own;
		} catch (...) {
			wait();
			throw;
		}
	} catch (long caught) {
		return caught;
	}
}
