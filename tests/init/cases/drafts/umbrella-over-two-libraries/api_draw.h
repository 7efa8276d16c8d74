#pragma once
#include "window.h"
void api_draw(int window);
