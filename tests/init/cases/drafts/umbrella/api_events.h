#pragma once
#include <api_result.h>
api_result api_count_events(int *count);
