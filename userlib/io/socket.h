/* SPDX-License-Identifier: MIT */
/* What a send that connects needs of connecting. */
#ifndef KLOOM_IO_SOCKET_H
#define KLOOM_IO_SOCKET_H

/* 0, or the error that ended an attempt to connect. The socket is then fit for another. */
int kloom__take_connect_error(int fd);

#endif /* KLOOM_IO_SOCKET_H */
