/* Calls from code that was built with the per-thread default stream. */
#ifndef PER_THREAD_H
#define PER_THREAD_H

int per_thread_query(void);
int per_thread_fill(void);

#endif
