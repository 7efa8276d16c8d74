/* No function of its own, parts in angle brackets, and another library beside them. */
#include <other.h>

#include <api_events.h>
#include <api_result.h>
