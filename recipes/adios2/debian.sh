# shellcheck shell=bash
# Debian leaves out the copy of ENet. Only the SST engine sends through it, and the recipe turns that engine off.
sed -i '/add_subdirectory(enet)/d; /find_package(enet REQUIRED)/d' thirdparty/CMakeLists.txt
