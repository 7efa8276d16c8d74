/* Quotes make both headers look like parts, and the other library has the commoner status. */
#include "base.h"
#include "gxw/window.h"

gx_status gxShow(gxw_window window);
