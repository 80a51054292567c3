load("//rules:license_kind.bzl", "license_kind")

package(default_visibility = ["//visibility:public"])

# The SPDX identifiers that C and C++ projects use.
[license_kind(
    name = name,
    url = "https://spdx.org/licenses/%s.html" % name,
) for line in """
0BSD AFL-2.1 AFL-3.0 AGPL-3.0 AGPL-3.0-only AGPL-3.0-or-later Apache-1.0 Apache-1.1 Apache-2.0
APSL-2.0 Artistic-1.0 Artistic-2.0 Beerware blessing BSD-1-Clause BSD-2-Clause BSD-2-Clause-FreeBSD
BSD-2-Clause-Patent BSD-3-Clause BSD-3-Clause-Attribution BSD-3-Clause-Clear BSD-3-Clause-LBNL
BSD-3-Clause-Open-MPI BSD-4-Clause BSD-Source-Code BSL-1.0 BUSL-1.1 bzip2-1.0.6 CC-BY-3.0 CC-BY-4.0
CC-BY-NC-4.0 CC-BY-SA-3.0 CC-BY-SA-4.0 CC0-1.0 CDDL-1.0 CDDL-1.1 CECILL-2.1 CECILL-B CECILL-C CPL-1.0
curl ECL-2.0 EPL-1.0 EPL-2.0 EUPL-1.1 EUPL-1.2 FSFAP FSFUL FSFULLR FTL GFDL-1.3 GPL-1.0-or-later
GPL-2.0 GPL-2.0+ GPL-2.0-only GPL-2.0-or-later GPL-2.0-with-classpath-exception GPL-3.0 GPL-3.0+
GPL-3.0-only GPL-3.0-or-later GPL-3.0-with-GCC-exception HPND ICU IJG ImageMagick Intel ISC JSON
LGPL-2.0 LGPL-2.0-only LGPL-2.0-or-later LGPL-2.1 LGPL-2.1+ LGPL-2.1-only LGPL-2.1-or-later LGPL-3.0
LGPL-3.0+ LGPL-3.0-only LGPL-3.0-or-later Libpng libpng-2.0 libtiff Minpack MIT MIT-0 MIT-CMU
MIT-Modern-Variant MPL-1.1 MPL-2.0 mpich2 MS-PL MS-RL NCSA NTP OFL-1.1 OLDAP-2.8 OpenSSL PostgreSQL
PSF-2.0 Python-2.0 Qhull Ruby SGI-B-2.0 Sleepycat SunPro TCL Unicode-3.0 Unicode-DFS-2016 Unlicense
UPL-1.0 W3C WTFPL X11 Zlib zlib-acknowledgement ZPL-2.1
""".split("\n") for name in line.split(" ") if name]
