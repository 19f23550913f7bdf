---
title: Java
