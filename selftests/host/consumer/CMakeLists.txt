# SPDX-License-Identifier: GPL-2.0-only
# A project that knows nothing of this checkout. host/without_module copies it away and builds it.
cmake_minimum_required(VERSION 3.19)
project(consumer C CXX)

find_package(kloom REQUIRED)
find_package(GTest REQUIRED)

add_executable(service_test service_test.cc)
target_link_libraries(service_test PRIVATE kloom::kloom GTest::gtest_main)

add_executable(faults faults.c)
target_link_libraries(faults PRIVATE kloom::kloom)

enable_testing()
add_test(NAME service_test COMMAND service_test)
set_tests_properties(service_test PROPERTIES ENVIRONMENT KLOOM_BACKEND=threads)
