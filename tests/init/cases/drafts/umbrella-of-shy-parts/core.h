#ifndef INSIDE_API
#error "include api.h instead"
#endif
void api_start(void);
void api_stop(void);
