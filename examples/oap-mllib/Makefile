# Takes its dependencies from the environment alone, as OAP MLlib's native code does: stack run -- make
$(foreach name,DAALROOT TBBROOT CCL_ROOT I_MPI_ROOT,$(if $($(name)),,$(error $(name) is not set; run `stack run -- make`)))

# The directories of Intel's installer come first, then those of its wheels and of a build from source.
first = $(firstword $(wildcard $(addprefix $(1)/,$(2))))
includes := $(DAALROOT)/include $(call first,$(CCL_ROOT),include/cpu include) $(I_MPI_ROOT)/include
libraries := $(call first,$(TBBROOT),lib/intel64/gcc4.8 lib) $(call first,$(DAALROOT),lib/intel64 lib) \
  $(call first,$(CCL_ROOT),lib/cpu lib) $(call first,$(I_MPI_ROOT),lib/release lib)

# Intel's libraries have no RUNPATH, so the program names all that they need.
check: check.cpp
	$(CXX) -std=c++17 -I$(TBBROOT)/include $(includes:%=-isystem %) $< -o $@ $(libraries:%=-L%) $(libraries:%=-Wl,-rpath,%) \
	  -Wl,--no-as-needed -lonedal_core -lonedal_thread -ltbb -ltbbmalloc -lccl -lmpi -pthread
