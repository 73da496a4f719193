// SPDX-License-Identifier: GPL-2.0-only
// echo_cxx PORT CONNECTIONS: echo.c with std::thread, and a thread-local that has a destructor.
#include <string>
#include <thread>
#include <vector>

#include "echo.h"

static thread_local std::string previous(HALF, '\0');

static void serve(int fd)
{
	std::string message(2 * HALF, '\0');

	while (read_message(fd, message.data())) {
		message.replace(HALF, HALF, previous);
		previous.assign(message, 0, HALF);
		if (write(fd, message.data(), message.size()) != 2 * HALF)
			err(1, "write");
	}
	close(fd);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: echo_cxx PORT CONNECTIONS");
	const int listener = listen_on(std::stoi(argv[1]));
	std::vector<std::thread> threads(std::stoi(argv[2]));

	for (std::thread &thread : threads)
		thread = std::thread(serve, accept_from(listener));
	for (std::thread &thread : threads)
		thread.join();
}
