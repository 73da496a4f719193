/* SPDX-License-Identifier: MIT */
/* What a send with TCP Fast Open needs of connect. */
#ifndef KLOOM_IO_SOCKET_H
#define KLOOM_IO_SOCKET_H

/*
 * Gives 0, or the error that ended an attempt to connect. The socket is then fit for another
 * attempt.
 */
int kloom__take_connect_error(int fd);

#endif /* KLOOM_IO_SOCKET_H */
