# SPDX-License-Identifier: MIT
# For find_package(kloom). Paths are relative to this file, so the installed tree can be moved.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

if(NOT TARGET kloom::kloom)
	# Links are resolved first: this file may have been found through /lib, which leads to /usr/lib.
	get_filename_component(_kloom_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
	get_filename_component(_kloom_lib "${_kloom_here}/@TO_LIBDIR@" ABSOLUTE)
	get_filename_component(_kloom_include "${_kloom_here}/@TO_INCLUDEDIR@" ABSOLUTE)

	add_library(kloom::kloom SHARED IMPORTED)
	set_target_properties(kloom::kloom PROPERTIES
		IMPORTED_LOCATION "${_kloom_lib}/libkloom.so.@VERSION@"
		IMPORTED_SONAME libkloom.so.@MAJOR@
		INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C,CXX>:-fstack-clash-protection>"
		INTERFACE_INCLUDE_DIRECTORIES "${_kloom_include}"
		INTERFACE_LINK_LIBRARIES Threads::Threads)

	# A program may call nothing in the layer itself, and the linker must keep it all the same.
	add_library(kloom::posix INTERFACE IMPORTED)
	set_target_properties(kloom::posix PROPERTIES INTERFACE_LINK_LIBRARIES
		"-Wl,--push-state,--no-as-needed;${_kloom_lib}/libkloom-posix.so.@VERSION@;-Wl,--pop-state;kloom::kloom")

	unset(_kloom_here)
	unset(_kloom_lib)
	unset(_kloom_include)
endif()
