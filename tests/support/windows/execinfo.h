/* See posix.h. */
#ifndef CUSHIM_TESTING_EXECINFO_H
#define CUSHIM_TESTING_EXECINFO_H

int backtrace(void **frames, int most);

#endif
