#include <stdarg.h>

typedef enum { DEMO_OK, DEMO_BAD } demo_status;
typedef void (*demo_callback)(void *data);
typedef void (*demo_two_pointers)(void *first, void *second);
typedef void (*demo_printer)(void *data, const char *format, va_list arguments);

demo_status demo_no_data(demo_callback callback);
demo_status demo_which_data(demo_two_pointers callback, void *data);
demo_status demo_print(demo_printer callback, void *data);
demo_status demo_register(demo_callback callback, void *data);
demo_status demo_enqueue(demo_callback callback, void *data);
demo_status demo_set(int owner, demo_callback callback, void *data);
demo_status demo_get(demo_callback *callback, void **data);
demo_status demo_nothing(int number);
