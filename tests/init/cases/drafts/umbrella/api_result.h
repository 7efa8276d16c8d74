#pragma once
typedef enum { API_SUCCESS, API_ERROR_NOT_INITIALIZED, API_ERROR_UNKNOWN } api_result;
api_result api_describe(api_result result, const char **text);
