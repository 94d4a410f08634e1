// A file apart from the plugin, so that the header is tested in both of its uses.
#define FOUNDRY_IMPLEMENTATION
#include "foundry.h"
