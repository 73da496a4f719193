/* SPDX-License-Identifier: GPL-2.0-only */
/* The loads, for the tables of the programs that have them. */
#ifndef BENCH_LOAD_WORKLOADS_H
#define BENCH_LOAD_WORKLOADS_H

/* tickers.c */
void ticker_beside_naps(void);
void ticker_beside_bursts(void);
void ticker_in_overload(void);
void plain_ticker_beside_spinners(void);
void requests_beside_batch(void);

/* newcomers.c */
void newcomer_is_spawned(void);

/* server.c and clients.c */
void serve_pipelines(void);
void drive_pipelines(void);

/* convoys.c */
void convoy_on_pthread_mutex(void);

/* contention.c */
void contend_by_enter(void);
void contend_as_readers(void);

/* clang-format off */
#define LOAD_WORKLOADS \
	{ "load-nap", ticker_beside_naps }, \
	{ "load-burst", ticker_beside_bursts }, \
	{ "load-spread", ticker_in_overload }, \
	{ "load-usleep", plain_ticker_beside_spinners }, \
	{ "load-class", requests_beside_batch }, \
	{ "load-spawn", newcomer_is_spawned }, \
	{ "load-listener", serve_pipelines }, \
	{ "load-clients", drive_pipelines }, \
	{ "load-convoy-pthread", convoy_on_pthread_mutex }, \
	{ "load-contend-enter", contend_by_enter }, \
	{ "load-contend-read", contend_as_readers }
/* clang-format on */

#endif
