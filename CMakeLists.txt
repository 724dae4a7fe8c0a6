cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(BreastDCE)

# The project has no public address yet, so its pages and its icon are named by their place in the source tree.
set(EXTENSION_HOMEPAGE "file://${CMAKE_CURRENT_SOURCE_DIR}/README.md" CACHE STRING "The project's web page")
set(EXTENSION_ICONURL "file://${CMAKE_CURRENT_SOURCE_DIR}/Resources/Icons/BreastDCE.svg" CACHE STRING "Its icon")
set(EXTENSION_SCREENSHOTURLS "file://${CMAKE_CURRENT_SOURCE_DIR}/docs/images/reading-lesions.webp" CACHE STRING "Pictures")
set(EXTENSION_CONTRIBUTORS "The BreastDCE contributors")
set(EXTENSION_DESCRIPTION "Registration, masks, lesion detection, BPE and density for breast DCE-MRI, with review and correction. Research software, not a medical device.")
set(EXTENSION_DEPENDS "PyTorch")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(BreastDCE)
add_subdirectory(BreastDCETraining)

# The engine and the resources go beside the modules. They are globbed, so that a new file cannot be forgotten.
file(GLOB_RECURSE engine_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src src/breast_dce/*)
list(FILTER engine_files EXCLUDE REGEX "__pycache__")
set(engine_scripts ${engine_files})
list(FILTER engine_scripts INCLUDE REGEX "\\.py$")
list(FILTER engine_files EXCLUDE REGEX "\\.py$")
ctkMacroCompilePythonScript(
  TARGET_NAME BreastDCEEngine
  SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/src
  SCRIPTS "${engine_scripts}"
  RESOURCES "${engine_files}"
  DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )

set(modules_dir ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR})
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} Resources/*)
foreach(resource IN LISTS resources)
  configure_file(${resource} ${modules_dir}/${resource} COPYONLY)
endforeach()
# A copy of the engine has no package metadata, so the module reads its requirements from here.
configure_file(pyproject.toml ${modules_dir}/Resources/BreastDCE-pyproject.toml COPYONLY)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
