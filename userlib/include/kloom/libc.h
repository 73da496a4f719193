/* SPDX-License-Identifier: MIT */
/*
 * libc declares the functions that find a thread's own data as const. A compiler then reuses their
 * result across a wait. But a shared task may be on another thread after a wait, and the old thread
 * may be gone. These macros make each use a fresh call, whether libc's header is included before or
 * after this file.
 */
#ifndef KLOOM_LIBC_H
#define KLOOM_LIBC_H

#ifdef __cplusplus
extern "C++" {
template <typename Function> inline Function *kloom__unknown(Function *function)
{
	__asm__ volatile("" : "+r"(function));
	return function;
}
}
#define KLOOM__AFRESH(name) kloom__unknown (&::name)()
#else
typedef void (*kloom__function)(void);

/* It cannot be static, since the macros make libc's own extern inline functions call it. */
extern __inline __attribute__((__gnu_inline__, __always_inline__)) kloom__function kloom__unknown(
	kloom__function function)
{
	__asm__ volatile("" : "+r"(function));
	return function;
}

#define KLOOM__UNKNOWN(type, parameters, name) \
	((type(*) parameters)kloom__unknown((kloom__function)(name)))
#define KLOOM__AFRESH(name) KLOOM__UNKNOWN(__typeof__((name)()), (void), name)()
#endif

/* The parameter is "void" in libc's declaration, which has to stay as it is, and empty in a call. */
#define KLOOM__AFRESH_(name) KLOOM__AFRESH(name)
#define KLOOM__AFRESH_void(name) name(void)

#define __ctype_b_loc(parameter) KLOOM__AFRESH_##parameter(__ctype_b_loc)
#define __ctype_tolower_loc(parameter) KLOOM__AFRESH_##parameter(__ctype_tolower_loc)
#define __ctype_toupper_loc(parameter) KLOOM__AFRESH_##parameter(__ctype_toupper_loc)
#define __h_errno_location(parameter) KLOOM__AFRESH_##parameter(__h_errno_location)
#define __res_state(parameter) KLOOM__AFRESH_##parameter(__res_state)
#define pthread_self(parameter) KLOOM__AFRESH_##parameter(pthread_self)

/* If <ctype.h> was included first, these two are inline functions that the macros above missed. */
#if defined(tolower) && defined(toupper) && !defined(__cplusplus)
#undef tolower
#undef toupper
#define tolower(c) KLOOM__UNKNOWN(int, (int), tolower)(c)
#define toupper(c) KLOOM__UNKNOWN(int, (int), toupper)(c)
#endif

#endif /* KLOOM_LIBC_H */
